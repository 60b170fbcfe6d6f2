-- Lists the signals that have no time of day but midnight, or far more readings at midnight than at any other minute.
SELECT signal, sum(rows) FILTER (midnight) AS at_midnight, coalesce(max(rows) FILTER (NOT midnight), 0) AS next_most
FROM (
    SELECT signal, midnight, if(midnight, NULL, date_trunc('minute', time)::TIME), count(*) AS rows
    FROM ({rows}) WHERE time IS NOT NULL GROUP BY ALL
)
GROUP BY signal HAVING next_most = 0 OR (at_midnight >= {fewest} AND at_midnight > 2 * next_most)
