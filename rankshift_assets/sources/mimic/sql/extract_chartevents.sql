-- The chart rows of the wanted items. A value such as '<5' gives a bound, and text is kept only where it is needed.
SELECT
    stay_id, itemid, charttime, storetime, valuenum,
    CASE WHEN valuenum IS NULL THEN bound_in(value) END AS bound,
    CASE WHEN itemid IN ({worded}) THEN trim(value) END AS word
FROM chartevents
WHERE itemid IN ({chart})
