SELECT
    subject_id, specimen_id, itemid, charttime, storetime, valuenum,
    CASE WHEN itemid IN ({worded}) THEN trim(value) END AS word
FROM labevents
WHERE itemid IN ({lab}) AND subject_id IN (SELECT subject_id FROM icustays)
