-- The chart items among $itemids that are mostly charted in words, so that their numbers may be mere codes.
-- A number is not a code if the item has only 0 and 1, or if the words contain the number, as in "-2 Light sedation".
SELECT itemid
FROM chartevents
WHERE list_contains($itemids, itemid) AND valuenum IS NOT NULL
GROUP BY itemid
HAVING NOT bool_and(valuenum IN (0, 1)) AND avg(coalesce(
    regexp_matches(word, '[A-Za-z]')
    AND NOT list_contains(regexp_extract_all(word, '\d+(?:\.\d+)?')::DOUBLE[], abs(valuenum)),
    false
)::INTEGER) > 0.5
ORDER BY itemid
