-- The cohort's chart and laboratory rows up to the end of the prediction window, timed in hours since ICU admission.
-- Values are converted to each signal's unit. A row with no number, or with an implausible one, is kept with a null
-- value, because it still shows that the test was ordered.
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
-- Rows from hour -20 on are kept: SOFA uses blood gases from hour -6, and ventilator settings up to 14 hours older.
WHERE hour < $window AND (hour >= -20 OR signal LIKE 'admission_weight%')
