-- The vasoactive drugs, and when each stay's first row of any kind began and was known. Before it, its drugs are unknown.
SELECT
    stay_id, drug.itemid, coalesce(drug.starttime, first_start) AS starttime, drug.endtime,
    if(drug IS NULL, first_known, drug.storetime) AS storetime, drug.rate, drug.rateuom, drug.patientweight
FROM (
    SELECT
        stay_id,
        CASE WHEN itemid IN ({drugs}) THEN struct_pack(itemid, starttime, endtime, storetime, rate, rateuom, patientweight)
        END AS drug,
        min(starttime) AS first_start,
        min(greatest(starttime, storetime)) AS first_known
    FROM inputevents
    GROUP BY ALL
)
