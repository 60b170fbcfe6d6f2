-- Another hospital's readings, with each case's totals of the Glasgow Coma Scale from one of two places.
-- The totals are summed from the parts, as in training, unless the case lacks a part and has totals of its own.
WITH summed AS (
    SELECT case_id
    FROM usable
    WHERE value IS NOT NULL AND signal IN ('gcs_eye', 'gcs_verbal', 'gcs_motor', 'gcs_total')
    GROUP BY case_id
    HAVING count(DISTINCT signal) FILTER (signal <> 'gcs_total') = 3
        OR ($may_sum_parts AND count_if(signal = 'gcs_total') = 0)
)
SELECT case_id, hour, signal, value FROM usable WHERE signal <> 'gcs_total' OR case_id NOT IN (FROM summed)
UNION ALL
SELECT case_id, hour, 'gcs_total', as_predictor FROM gcs SEMI JOIN summed USING (case_id)
