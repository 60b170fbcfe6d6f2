-- Lists the signals whose readings pile up at a minute of the day that could be midnight in some time zone.
-- That minute must have over twice the readings of any other, except the minutes an hour away, to which daylight saving
-- moves midnight.
WITH minutes AS (
    SELECT signal, 60 * hour(time) + minute(time) AS minute, count(*) AS rows,
        count(*) FILTER (epoch(time) % 900 = 0) AS on_quarter_hour
    {source} WHERE time IS NOT NULL AND NOT {is_bare_date} GROUP BY ALL
),
peaks AS (
    SELECT signal, first(minute ORDER BY on_quarter_hour DESC, minute) AS peak, max(on_quarter_hour) AS height
    FROM minutes GROUP BY signal
),
compared AS (SELECT *, abs(minute - peak) IN (0, 60, 23 * 60) AS is_spike FROM minutes JOIN peaks USING (signal))
SELECT signal, peak FROM compared GROUP BY signal, peak, height
HAVING sum(on_quarter_hour) FILTER (is_spike) >= {fewest}
    AND height > 2 * coalesce(max(rows) FILTER (NOT is_spike), 0)
ORDER BY signal
