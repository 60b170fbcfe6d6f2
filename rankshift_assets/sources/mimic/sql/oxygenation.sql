-- PaO2/FiO2 of each arterial blood gas, with the breathing support at that time.
WITH gases AS (
    SELECT
        case_id, specimen_id,
        min(hour) FILTER (signal = 'po2') AS hour,
        min(value) FILTER (signal = 'po2') AS po2,
        max(value) FILTER (signal = 'fio2_lab') AS fio2
    FROM usable
    WHERE signal IN ('po2', 'fio2_lab', 'specimen') AND specimen_id IS NOT NULL
    GROUP BY case_id, specimen_id
    HAVING bool_or(signal = 'specimen' AND word = 'ART.') AND po2 IS NOT NULL
),
charted_fio2 AS (
    SELECT case_id, hour, max(value) AS fio2 FROM usable WHERE signal = 'fio2_chart' AND value IS NOT NULL GROUP BY ALL
),
support AS (
    SELECT
        case_id, hour,
        CASE
            WHEN bool_or(word = $tube) THEN 'invasive'
            WHEN bool_or(list_contains($non_invasive, word)) THEN 'non-invasive'
            WHEN bool_or(signal = 'ventilator_mode') THEN 'invasive'
            ELSE 'none'
        END AS support
    FROM usable
    WHERE signal IN ('oxygen_device', 'ventilator_mode') AND NOT list_contains($silent, word)
    GROUP BY case_id, hour
)
SELECT
    gases.case_id,
    gases.hour,
    -- Rounded, so that 0.55 as a fraction and 55 as a percentage fall on the same side of a cut-off.
    round(100 * po2 / coalesce(
        gases.fio2, CASE WHEN round(gases.hour - charted_fio2.hour, 6) <= 4 THEN charted_fio2.fio2 END
    ), 3) AS ratio,
    CASE WHEN round(gases.hour - support.hour, 6) < 14 THEN support ELSE 'none' END AS support
FROM gases
ASOF LEFT JOIN charted_fio2 ON gases.case_id = charted_fio2.case_id AND gases.hour >= charted_fio2.hour
ASOF LEFT JOIN support ON gases.case_id = support.case_id AND gases.hour >= support.hour
