-- A comment is free text, so only the bound that it may begin with is kept.
SELECT
    subject_id, specimen_id, itemid, charttime, storetime, valuenum,
    CASE WHEN valuenum IS NULL THEN coalesce(bound_in(value), bound_in(comments)) END AS bound,
    CASE WHEN itemid IN ({worded}) THEN trim(value) END AS word
FROM labevents
WHERE itemid IN ({lab}) AND subject_id IN (SELECT subject_id FROM icustays)
