-- A file's first sighting is no edit.
CREATE INDEX versions_by_time ON versions (created_at) WHERE version > 1 OR author <> 'outside';
