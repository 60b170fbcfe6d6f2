-- The rate in mcg/kg/min of each vasoactive infusion that ran between hour -6 and hour $hours of a stay.
-- The rate is null if its unit is unknown, or if it is implausibly high.
WITH infusions AS (
    SELECT
        case_id, drug, highest_rate, rate AS written, lower(trim(rateuom)) AS unit,
        CASE WHEN patientweight BETWEEN $lightest AND $heaviest THEN patientweight END AS weight,
        round(written * CASE unit
            WHEN 'mcg/kg/min' THEN 1
            WHEN 'mg/kg/min' THEN 1000
            WHEN 'mcg/min' THEN 1 / weight
            WHEN 'mg/min' THEN 1000 / weight
        END, 4) AS converted
    FROM inputevents
    JOIN cohort ON stay_id = case_id
    JOIN drugs USING (itemid)
    WHERE rate > 0
        AND epoch(endtime) - epoch(intime) > -6 * 3600 AND epoch(starttime) - epoch(intime) < $hours * 3600
        AND NOT ($require_stored AND epoch(coalesce(storetime, starttime)) - epoch(intime) >= $window * 3600)
)
SELECT
    case_id, drug,
    CASE
        WHEN converted <= highest_rate THEN converted
        -- A rate that is implausible in milligrams but plausible in micrograms is taken to be mislabelled.
        WHEN unit = 'mg/kg/min' AND written <= highest_rate THEN round(written, 4)
    END AS rate
FROM infusions
