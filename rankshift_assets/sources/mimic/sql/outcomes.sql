-- For every ICU stay: each outcome that a study can choose, and whether the stay meets each outcome's inclusion rules.
-- These columns tell what happened after the prediction window, so none of them may become a predictor.
WITH next_stays AS (
    SELECT stay_id, lead(intime) OVER (PARTITION BY hadm_id ORDER BY intime, stay_id) AS next_intime FROM icustays
),
courses AS (
    SELECT
        stay_id, intime, outtime, next_intime, dischtime, deathtime, died_at, dod, last_discharge,
        CASE WHEN hospital_expire_flag IN (0, 1) THEN hospital_expire_flag = 1 END AS died,
        died AND least(deathtime, dischtime) <= outtime AS died_in_icu,
        (epoch(outtime) - epoch(intime)) / 3600 AS hours_in_icu,
        (epoch(least(deathtime, dischtime)) - epoch(intime)) / 3600 AS hours_in_hospital,
        coalesce(next_intime > outtime, false) AS returned
    FROM icustays
    JOIN next_stays USING (stay_id)
    LEFT JOIN admissions USING (hadm_id)
    LEFT JOIN deaths ON deaths.subject_id = icustays.subject_id
)
SELECT
    stay_id AS case_id,
    died AS hospital_death,
    died_in_icu AS icu_death,
    -- The hospital's own time of death is preferred to the state registry's date.
    coalesce(coalesce(died_at::DATE, dod) - intime::DATE <= 30, false) AS death_30d,
    hours_in_icu > $long_stay_hours AS long_stay,
    returned AS icu_readmission,
    died = (deathtime IS NOT NULL) AS death_is_timed,
    died_at IS NOT NULL OR dod IS NULL OR dod >= last_discharge::DATE AS death_date_fits,
    NOT (died_in_icu AND hours_in_hospital <= $long_stay_hours) AS not_cut_short,
    NOT died_in_icu AS left_icu_alive,
    -- If the next ICU stay begins as this one ends, the patient moved between units and did not go to a ward.
    dischtime > outtime AND (next_intime IS NULL OR returned) AS went_to_a_ward,
    returned OR NOT died AS not_lost_on_the_ward
FROM courses
