"""Users' files, and dasksim's stores."""
