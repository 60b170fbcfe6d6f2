-- One row for each case and comorbidity, from the diagnoses of the admissions that $comorbidities selects.
SELECT DISTINCT case_id, condition
FROM cohort
JOIN diagnoses_icd AS diagnoses ON subject_id = patient_id
JOIN (
    SELECT icd_code, icd_version, condition
    FROM (SELECT DISTINCT icd_code, icd_version FROM diagnoses_icd)
    JOIN prefixes USING (icd_version)
    WHERE starts_with(icd_code, prefix)
) USING (icd_code, icd_version)
WHERE CASE $comorbidities
    WHEN 'this-admission' THEN diagnoses.hadm_id = cohort.hadm_id
    WHEN 'earlier-admissions' THEN diagnoses.hadm_id <> cohort.hadm_id AND dischtime <= admittime
    ELSE false
END
