-- Gives each measurement its case, its hour in the window, and any reason for leaving it out, as an index into REASONS.
-- A measurement at the very end of the window belongs to the last hour.
CREATE OR REPLACE TEMP VIEW placed AS
SELECT windows.position, signals.rank, events.value, least({hour}, nextafter({hours}::DOUBLE, 0)) AS hour,
    CASE
        WHEN events.key NOT IN (SELECT key FROM windows) THEN 0
        WHEN events.time IS NULL THEN 1
        WHEN windows.position IS NULL THEN 2
        WHEN events.value IS NULL THEN 3
        WHEN events.value NOT BETWEEN signals.low AND signals.high THEN 4
    END AS reason
FROM events JOIN signals USING (signal)
LEFT JOIN windows ON events.key = windows.key AND {hour} >= 0 AND {hour} {until} {hours}
