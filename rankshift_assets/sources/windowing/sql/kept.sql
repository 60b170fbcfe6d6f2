-- Lists the measurements that are kept, sorted by case, signal, hour and value.
-- The case and the signal are one number, because DuckDB needs twice the time and memory for a sort key over 24 bytes.
SELECT position::BIGINT * {signals} + rank AS cell, hour, value
FROM placed
WHERE reason IS NULL OR {or_else}
ORDER BY ALL
