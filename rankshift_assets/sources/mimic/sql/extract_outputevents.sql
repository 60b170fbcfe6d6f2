SELECT stay_id, itemid, charttime, storetime, value
FROM outputevents
WHERE itemid IN ({urine})
