-- Each stay's urine output in its first $hours hours, scaled to millilitres a day. Bladder irrigant is subtracted.
-- The sum uses DECIMAL, so that the result does not depend on the order of the rows.
SELECT
    case_id,
    sum(CASE WHEN itemid = $irrigant THEN -greatest(value, 0) ELSE value END::DECIMAL(28, 3))::DOUBLE * 24 / $hours AS urine
FROM outputevents
JOIN cohort ON stay_id = case_id
WHERE value IS NOT NULL
    AND epoch(charttime) - epoch(intime) >= 0 AND epoch(charttime) - epoch(intime) < $hours * 3600
    AND NOT ($require_stored AND epoch(coalesce(storetime, charttime)) - epoch(intime) >= $window * 3600)
GROUP BY case_id
