-- The cohort's chart and lab rows up to the end of the window, on the stay's own clock, in one unit, within limits.
-- A row with no usable number stays, with a null value: the test was still ordered.
CREATE TABLE readings AS
WITH events AS (
    SELECT
        case_id, intime, NULL AS specimen_id, itemid, charttime, storetime, valuenum, bound, word,
        'chartevents' AS source
    FROM chartevents JOIN cohort ON stay_id = case_id
    UNION ALL
    -- Many lab rows have no hadm_id, so they are matched by patient and time.
    SELECT case_id, intime, specimen_id, itemid, charttime, storetime, valuenum, bound, word, 'labevents'
    FROM labevents JOIN cohort ON subject_id = patient_id
),
timed AS (
    SELECT
        * REPLACE (coalesce(valuenum, bound) AS valuenum),
        (epoch(charttime) - epoch(intime)) / 3600 AS hour,
        $require_stored AND (epoch(coalesce(storetime, charttime)) - epoch(intime)) / 3600 >= $window AS stored_late
    FROM events
)
SELECT
    case_id, source, signal, specimen_id, hour, word, stored_late,
    storetime IS NULL AS never_stored,
    valuenum IS NOT NULL AS has_number,
    bound IS NOT NULL AS is_bound,
    (valuenum - "offset") * factor AS value
FROM timed
JOIN items USING (itemid)
LEFT JOIN scales
    ON scales.name = signal
    AND (valuenum > low OR (valuenum = low AND ends LIKE '[_'))
    AND (valuenum < high OR (valuenum = high AND ends LIKE '_]'))
-- The scores look back: 6 hours for a blood gas, and 14 more for the ventilator's last charting before it.
WHERE hour < $window AND (hour >= -20 OR signal LIKE 'admission_weight%')
