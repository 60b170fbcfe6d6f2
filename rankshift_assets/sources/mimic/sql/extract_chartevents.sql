SELECT stay_id, itemid, charttime, storetime, valuenum, CASE WHEN itemid IN ({worded}) THEN trim(value) END AS word
FROM chartevents
WHERE itemid IN ({chart})
