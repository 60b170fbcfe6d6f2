-- The rows of urine output and bladder irrigation.
SELECT stay_id, itemid, charttime, storetime, value
FROM outputevents
WHERE itemid IN ({urine})
