-- An image whose specimen is unknown is in training only provisionally, so declaring the specimen releases it.
CREATE TRIGGER declared_specimens_are_split_afresh AFTER UPDATE OF group_evidence ON images
WHEN old.group_evidence = 'unresolved' AND new.group_evidence IS NOT 'unresolved'
BEGIN UPDATE images SET role = coalesce(exposure, pin) WHERE number = new.number; END;
