-- The diagnoses of all ICU patients, with codes in upper case and without dots, and each admission's discharge time.
SELECT subject_id, hadm_id, dischtime, upper(replace(trim(icd_code), '.', '')) AS icd_code, icd_version
FROM diagnoses_icd
JOIN admissions USING (subject_id, hadm_id)
WHERE subject_id IN (SELECT subject_id FROM icustays)
