-- The laboratory rows of the wanted items, for all ICU patients.
-- A comment is free text that could identify a patient, so only a bound at its start, such as '<0.01', is kept.
SELECT
    subject_id, specimen_id, itemid, charttime, storetime, valuenum,
    CASE WHEN valuenum IS NULL THEN coalesce(bound_in(value), bound_in(comments)) END AS bound,
    CASE WHEN itemid IN ({worded}) THEN trim(value) END AS word
FROM labevents
WHERE itemid IN ({lab}) AND subject_id IN (SELECT subject_id FROM icustays)
