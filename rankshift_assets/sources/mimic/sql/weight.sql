-- The admission weight in kilograms, else in pounds, else the first daily weight in the window.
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
