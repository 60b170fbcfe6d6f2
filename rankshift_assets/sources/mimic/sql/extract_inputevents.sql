-- The vasoactive drugs, and for any other row only its stay: with no row at all, a stay's drugs are unknown.
SELECT stay_id, drug.*
FROM (
    SELECT DISTINCT
        stay_id,
        CASE WHEN itemid IN ({drugs}) THEN struct_pack(itemid, starttime, endtime, storetime, rate, rateuom, patientweight)
        END AS drug
    FROM inputevents
)
