-- Rates in mcg/kg/min of the infusions that ran between hour -6 and hour $hours. A unit not known gives a null rate.
SELECT
    case_id, itemid,
    round(rate * CASE lower(trim(rateuom))
        WHEN 'mcg/kg/min' THEN 1
        WHEN 'mg/kg/min' THEN 1000
        WHEN 'mcg/min' THEN 1 / nullif(patientweight, 0)
        WHEN 'mg/min' THEN 1000 / nullif(patientweight, 0)
    END, 4) AS rate
FROM inputevents
JOIN cohort ON stay_id = case_id
WHERE inputevents.rate > 0
    AND epoch(endtime) - epoch(intime) > -6 * 3600 AND epoch(starttime) - epoch(intime) < $hours * 3600
    AND NOT ($require_stored AND epoch(coalesce(storetime, starttime)) - epoch(intime) >= $window * 3600)
