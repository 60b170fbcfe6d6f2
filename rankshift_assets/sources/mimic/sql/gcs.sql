-- The total of the Glasgow Coma Scale at each time that it was charted, from hour $since of the stay on.
-- A missing part takes its last value from the 6 hours before, or else the normal value.
-- An intubated patient's verbal part arrives as 0. It counts as 1 in the predictor, and the severity scores take 15.
WITH charted AS (
    SELECT
        case_id, hour,
        min(value) FILTER (signal = 'gcs_eye') AS eye,
        min(value) FILTER (signal = 'gcs_verbal') AS verbal,
        min(value) FILTER (signal = 'gcs_motor') AS motor
    FROM usable
    WHERE signal IN ('gcs_eye', 'gcs_verbal', 'gcs_motor') AND value IS NOT NULL AND hour >= $since
    GROUP BY ALL
),
filled AS (
    SELECT
        case_id, hour,
        coalesce(last_value(eye IGNORE NULLS) OVER recent, 4) AS eye,
        coalesce(last_value(verbal IGNORE NULLS) OVER recent, 5) AS verbal,
        coalesce(last_value(motor IGNORE NULLS) OVER recent, 6) AS motor
    FROM charted
    WINDOW recent AS (PARTITION BY case_id ORDER BY round(hour * 3600) RANGE BETWEEN 21600 PRECEDING AND CURRENT ROW)
)
SELECT
    case_id, hour,
    eye + greatest(verbal, 1) + motor AS as_predictor,
    CASE WHEN verbal = 0 THEN 15 ELSE eye + verbal + motor END AS for_scores
FROM filled
