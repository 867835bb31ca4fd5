-- JSON: the numbers of the labels that the task's annotations hold now, with the one that takes precedence last.
ALTER TABLE tasks ADD COLUMN answer_labels TEXT NOT NULL DEFAULT '[]';
-- The label that the image returns to if those annotations are deleted.
ALTER TABLE tasks ADD COLUMN displaced_label INTEGER;
-- The server's id of the task whose annotation decided the state.
ALTER TABLE tasks ADD COLUMN remote_id INTEGER;
-- Why the answer was rejected, in the state 'invalid'.
ALTER TABLE tasks ADD COLUMN problem TEXT;
ALTER TABLE tasks ADD COLUMN has_removed_image INTEGER NOT NULL DEFAULT 0;
-- POSIX seconds of the image's latest `revert`.
ALTER TABLE tasks ADD COLUMN revert_time REAL;
CREATE INDEX tasks_by_image ON tasks (image);

UPDATE tasks SET has_removed_image = state = 'unusable', answer_labels = (
    SELECT json_group_array(number)
    FROM (SELECT number FROM labels WHERE labels.image = tasks.image AND task = tasks.key ORDER BY number)
);
UPDATE tasks SET displaced_label = (
    SELECT max(number) FROM labels WHERE labels.image = tasks.image AND number < json_extract(answer_labels, '$[0]')
);
