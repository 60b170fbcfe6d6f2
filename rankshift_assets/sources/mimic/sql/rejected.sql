-- Counts, by signal and reason, the rows inside the prediction window that were dropped or were kept with a doubt.
-- A row is doubtful if its value is only a bound, or if it has no storetime to show that it was known in time.
SELECT signal, reason, count(*) AS rows
FROM (
    SELECT
        signal,
        CASE
            WHEN stored_late THEN 'stored after the window'
            WHEN word = $intubated THEN NULL
            WHEN NOT has_number THEN 'no number'
            WHEN value IS NULL THEN 'outside the limits'
            WHEN is_bound THEN 'a bound (kept, as its number)'
            WHEN $require_stored AND never_stored THEN 'no storetime (kept, by charttime)'
        END AS reason
    FROM readings
    WHERE hour >= 0 AND signal IN (SELECT name FROM scales)
)
WHERE reason IS NOT NULL
GROUP BY ALL
ORDER BY ALL
