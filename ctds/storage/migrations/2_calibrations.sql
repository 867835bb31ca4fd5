CREATE TABLE calibrations (
    number INTEGER PRIMARY KEY,
    part TEXT NOT NULL CHECK (part IN ('to_mm', 'electrode')),
    value TEXT NOT NULL,                -- JSON: a 3x3 homography, or a pixel
    scope TEXT NOT NULL CHECK (scope IN ('project', 'group', 'images')),
    width INTEGER,                      -- NULL if format 1 stored it for images of several sizes
    height INTEGER
);

-- The images for which a calibration was stated.
CREATE TABLE calibrated_images (
    calibration INTEGER NOT NULL REFERENCES calibrations ON DELETE CASCADE,
    image TEXT NOT NULL REFERENCES images (id) ON DELETE CASCADE,
    PRIMARY KEY (calibration, image)
) WITHOUT ROWID;

-- Format 1 stored calibrations as settings, with no size. One gets a size only if all images that used it share it.
CREATE TEMP TABLE sizeless AS
SELECT row_number() OVER (ORDER BY grp, name) AS number, name, grp, value
FROM settings WHERE name IN ('to_mm', 'electrode');

CREATE TEMP TABLE sizeless_uses AS
SELECT sizeless.number, images.id, images.width, images.height FROM sizeless JOIN images
ON sizeless.grp = images.grp
    OR (sizeless.grp = '' AND images.grp NOT IN (SELECT grp FROM sizeless AS other WHERE other.name = sizeless.name));

INSERT INTO calibrations
SELECT sizeless.number, name, value, iif(grp = '', 'project', 'group'),
    iif(count(DISTINCT width || 'x' || height) = 1, min(width), NULL),
    iif(count(DISTINCT width || 'x' || height) = 1, min(height), NULL)
FROM sizeless LEFT JOIN sizeless_uses ON sizeless_uses.number = sizeless.number GROUP BY sizeless.number;

INSERT INTO calibrated_images SELECT number, id FROM sizeless_uses;
DELETE FROM settings WHERE name IN ('to_mm', 'electrode');
DROP TABLE sizeless;
DROP TABLE sizeless_uses;
