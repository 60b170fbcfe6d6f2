-- Every ICU stay, with the columns that the cohort's inclusion rules and the static predictors need.
-- Hours are computed from seconds, because DuckDB's date_diff counts boundaries, and can give 30 for 29 h 1 min.
WITH first_services AS (
    SELECT hadm_id, first(curr_service ORDER BY transfertime, curr_service) AS first_service, min(transfertime) AS since
    FROM services
    GROUP BY hadm_id
)
SELECT
    stay_id AS case_id,
    icustays.subject_id AS patient_id,
    icustays.hadm_id,
    intime,
    admittime,
    (hospital_expire_flag = 1) <> (deathtime IS NOT NULL) AS flag_disagrees,
    row_number() OVER (PARTITION BY icustays.subject_id ORDER BY intime NULLS FIRST, stay_id) = 1 AS is_first,
    patients.subject_id IS NOT NULL AND hospital_expire_flag IN (0, 1) AS is_recorded,
    intime IS NOT NULL AND outtime IS NOT NULL AND admittime IS NOT NULL AND dischtime IS NOT NULL AS has_times,
    admittime <= dischtime AND intime <= outtime AS times_in_order,
    NOT coalesce(died_at <= intime OR deaths.dod < intime::DATE, false) AS alive_on_arrival,
    (epoch(outtime) - epoch(intime)) / 3600 AS hours_in_icu,
    (epoch(least(dischtime, died_at)) - epoch(intime)) / 3600 AS hours_in_hospital,
    year(intime) - anchor_year AS years_from_anchor,
    anchor_year_group,
    anchor_age + year(intime) - anchor_year AS age,
    upper(trim(gender)) AS sex,
    race,
    first_careunit AS care_unit,
    admission_type,
    admission_location,
    CASE WHEN (epoch(since) - epoch(intime)) / 3600 >= $service_by_hour THEN NULL ELSE first_service END AS service,
    coalesce(list_contains($planned, upper(trim(admission_type))), false) AS planned_admission,
    edregtime IS NOT NULL AS through_emergency,
    coalesce(upper(trim(admission_location)) = 'TRANSFER FROM HOSPITAL', false) AS from_other_hospital,
    coalesce(service ILIKE '%SURG%' OR upper(trim(service)) = 'ORTHO', false) AS surgical_service,
    greatest(epoch(intime) - epoch(admittime), 0) / 3600 AS hours_before_icu
FROM icustays
LEFT JOIN patients ON patients.subject_id = icustays.subject_id
LEFT JOIN admissions ON admissions.hadm_id = icustays.hadm_id
LEFT JOIN first_services ON first_services.hadm_id = icustays.hadm_id
LEFT JOIN deaths ON deaths.subject_id = icustays.subject_id
