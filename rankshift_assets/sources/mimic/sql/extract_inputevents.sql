-- The infusions of vasoactive drugs, and one row with no itemid for each stay that has any other input.
-- That row says when the stay's first other input began and was entered. A stay with no row has unknown drugs.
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
