-- Each stay's weight in kilograms: the admission weight that was charted in kilograms, or else the one charted in
-- pounds, or else the first daily weight in the prediction window.
SELECT case_id, first(value ORDER BY preference, hour) AS weight
FROM (
    SELECT
        case_id, hour, list_avg(list(value ORDER BY value)) AS value,
        list_position(['admission_weight', 'admission_weight_lb', 'daily_weight'], signal) AS preference
    FROM usable
    WHERE value IS NOT NULL AND (signal LIKE 'admission_weight%' OR (signal = 'daily_weight' AND hour >= 0))
    GROUP BY case_id, hour, signal
)
GROUP BY case_id
