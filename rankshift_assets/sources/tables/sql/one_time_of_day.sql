-- Lists the signals whose readings all lie at one UTC time of day, or at two that daylight saving explains.
SELECT signal {source} GROUP BY signal
HAVING count(time) >= {fewest} AND bool_and({may_be_midnight}) AND count(DISTINCT time::TIME) <= 2
    AND epoch(max(time::TIME)) - epoch(min(time::TIME)) IN (0, 3600, 23 * 3600)
