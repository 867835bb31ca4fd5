CREATE TABLE imports (
    number INTEGER PRIMARY KEY,
    time REAL NOT NULL,
    paths TEXT NOT NULL,                -- JSON: the paths as typed
    version_count INTEGER NOT NULL,     -- dataset versions before it
    added_settings TEXT NOT NULL,       -- JSON: the (name, grp) of each setting that a merge copied
    spoiled_changes TEXT NOT NULL,      -- JSON: the (name, previous, new) of each change to models.spoiled
    is_undone INTEGER NOT NULL
);

-- The previous value of each cell of `images` that an import changed in an image that the project already had.
CREATE TABLE import_changes (
    import_number INTEGER NOT NULL REFERENCES imports,
    column_name TEXT NOT NULL,
    image INTEGER NOT NULL REFERENCES images,
    previous_value,
    new_value,
    PRIMARY KEY (import_number, column_name, image)
) WITHOUT ROWID;

ALTER TABLE labels ADD COLUMN import_number INTEGER;
ALTER TABLE labels ADD COLUMN source_file TEXT;
ALTER TABLE labels ADD COLUMN source_time REAL;

ALTER TABLE images ADD COLUMN group_evidence TEXT;
ALTER TABLE images ADD COLUMN import_number INTEGER;
ALTER TABLE images ADD COLUMN removed_by TEXT CHECK (removed_by IN ('undo', 'replacement'));

ALTER TABLE sources ADD COLUMN frame_index INTEGER;
ALTER TABLE sources ADD COLUMN frame_time REAL;
-- Only the stamp of a video or stack has over two fields, and its images' sources end in '#' and the frame index.
UPDATE sources SET (frame_index, frame_time) = (
    SELECT CAST(substr(source, length(rtrim(source, '0123456789')) + 1) AS INTEGER), time FROM images WHERE id = image
) WHERE stamp LIKE '% % %';
CREATE INDEX sources_by_image ON sources (image);

DROP TRIGGER labelled_images_count;
CREATE TRIGGER labelled_images_count AFTER UPDATE OF label, grp, role, removed, bits ON images
WHEN coalesce(new.label, old.label) IS NOT NULL AND (old.label, old.grp, old.role, old.removed, old.bits)
    IS NOT (new.label, new.grp, new.role, new.removed, new.bits)
BEGIN UPDATE settings SET value = value + 1 WHERE name = 'revision'; END;
