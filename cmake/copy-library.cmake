# Run with -P: copies the shared library FROM to TO. The copy loses its RPATH, so that it uses the RPATH of the
# binary that loads it.
file(COPY_FILE ${FROM} ${TO})
file(CHMOD ${TO} PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
file(RPATH_REMOVE FILE ${TO})
