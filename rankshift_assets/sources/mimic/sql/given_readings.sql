-- The readings that another hospital gave, within the same limits as those of MIMIC-IV, and converted likewise.
-- A row with no number, or with an implausible one, is kept with a null value, as it shows that the test was ordered.
CREATE TEMP TABLE usable AS
SELECT case_id, hour, signal, given.value IS NOT NULL AS has_number, (given.value - "offset") * factor AS value
FROM given
LEFT JOIN scales
    ON scales.name = signal
    AND (given.value > low OR (given.value = low AND ends LIKE '[_'))
    AND (given.value < high OR (given.value = high AND ends LIKE '_]'))
