SELECT subject_id, hadm_id, dischtime, upper(replace(trim(icd_code), '.', '')) AS icd_code, icd_version
FROM diagnoses_icd
JOIN admissions USING (subject_id, hadm_id)
WHERE subject_id IN (SELECT subject_id FROM icustays)
