CREATE TABLE settings (
    name TEXT NOT NULL,
    grp TEXT NOT NULL,                  -- '' for the whole project
    value TEXT NOT NULL,
    PRIMARY KEY (name, grp)
) WITHOUT ROWID;

CREATE TABLE images (
    number INTEGER PRIMARY KEY,         -- the order of ingest
    id TEXT NOT NULL UNIQUE,            -- SHA-256 of the stored file
    suffix TEXT NOT NULL,
    source TEXT NOT NULL,
    relative TEXT NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    orientation INTEGER NOT NULL,
    bits INTEGER NOT NULL,
    trace REAL NOT NULL,
    brightness REAL NOT NULL,
    enhanced INTEGER NOT NULL,
    original TEXT,
    time REAL,
    class_hint INTEGER,
    attributes TEXT NOT NULL,           -- JSON: the sheet's columns
    declared TEXT,
    grp TEXT,                           -- NULL until ingest has grouped it; no other command sees it before
    role TEXT CHECK (role IN ('train', 'val', 'test')),
    pin TEXT CHECK (pin IN ('train', 'val', 'test')),
    exposure TEXT CHECK (exposure IN ('train', 'val', 'test')),
    removed INTEGER NOT NULL,
    link TEXT,                          -- the absolute path of a file that has not been copied in
    label INTEGER REFERENCES labels
);
CREATE INDEX images_by_group ON images (grp);

CREATE TABLE fingerprints (
    image TEXT PRIMARY KEY REFERENCES images (id),
    data BLOB NOT NULL
);

-- Files that were read before, so that an unchanged one is not read again.
CREATE TABLE sources (
    path TEXT NOT NULL,
    image TEXT NOT NULL REFERENCES images (id),
    stamp TEXT NOT NULL,
    PRIMARY KEY (path, image)
) WITHOUT ROWID;

-- Folders that were taken for a specimen, so that a file added to one later joins its group.
CREATE TABLE folders (
    path TEXT PRIMARY KEY,
    grp TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE tasks (
    key TEXT PRIMARY KEY,
    image TEXT NOT NULL REFERENCES images (id),
    round INTEGER NOT NULL,
    picked TEXT NOT NULL,
    reason TEXT NOT NULL,
    confidence REAL NOT NULL,
    prelabel TEXT,
    model TEXT,
    state TEXT NOT NULL
);

CREATE TABLE labels (
    number INTEGER PRIMARY KEY,
    image TEXT NOT NULL REFERENCES images (id),
    mask TEXT NOT NULL,
    areas TEXT NOT NULL,                -- JSON: pixels of each class
    origin TEXT NOT NULL,
    reference TEXT NOT NULL,
    time REAL NOT NULL,
    task TEXT REFERENCES tasks,
    picked TEXT,
    prelabel TEXT,
    corrected INTEGER,
    annotator TEXT,
    seconds REAL,
    UNIQUE (image, reference)
);
CREATE TRIGGER labels_are_never_changed BEFORE UPDATE ON labels
BEGIN SELECT RAISE(ABORT, 'labels are append-only'); END;
CREATE TRIGGER labels_are_never_deleted BEFORE DELETE ON labels
BEGIN SELECT RAISE(ABORT, 'labels are append-only'); END;

CREATE TABLE versions (
    number INTEGER PRIMARY KEY,
    digest TEXT NOT NULL,               -- SHA-256 of the manifest
    state TEXT NOT NULL                 -- the 'revision' setting when it was last found up to date
);

CREATE TABLE models (
    number INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    digests TEXT NOT NULL,              -- JSON: SHA-256 of each of its files
    spoiled TEXT NOT NULL DEFAULT '[]'  -- JSON: the splits whose scores a late link has spoiled
);

-- 'revision' counts the changes that make the newest version stale.
INSERT INTO settings VALUES ('revision', '', '0');
CREATE TRIGGER labelled_images_count AFTER UPDATE OF label, grp, role, removed, bits ON images
WHEN new.label IS NOT NULL AND (old.label, old.grp, old.role, old.removed, old.bits)
    IS NOT (new.label, new.grp, new.role, new.removed, new.bits)
BEGIN UPDATE settings SET value = value + 1 WHERE name = 'revision'; END;
