-- For each patient: the registry's date of death, the earliest death in hospital, and the last discharge.
-- The earliest death is taken because an organ donor can be recorded as dying in two admissions.
CREATE TABLE deaths AS
SELECT
    subject_id, dod,
    min(coalesce(deathtime, CASE WHEN hospital_expire_flag = 1 THEN dischtime END)) AS died_at,
    max(dischtime) AS last_discharge
FROM patients
JOIN admissions USING (subject_id)
GROUP BY ALL
