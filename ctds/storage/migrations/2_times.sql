-- Seconds by which the clock of `time` is ahead of UTC, if the image states a zone.
ALTER TABLE images ADD COLUMN utc_offset REAL;
CREATE INDEX images_with_utc_offset ON images (grp, utc_offset) WHERE utc_offset IS NOT NULL;
