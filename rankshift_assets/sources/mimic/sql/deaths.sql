-- Each patient's first death in any admission, since an organ donor can have two, and the registry's date.
CREATE TABLE deaths AS
SELECT
    subject_id, dod,
    min(coalesce(deathtime, CASE WHEN hospital_expire_flag = 1 THEN dischtime END)) AS died_at,
    max(dischtime) AS last_discharge
FROM patients
JOIN admissions USING (subject_id)
GROUP BY ALL
