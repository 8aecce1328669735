description: Your own runners for Android, built with the NDK. See docs/runtimes.md.
# While this folder holds no runner for a model, Android pools measure it on the installed release.
folder: runtimes/android # Or an archive, a URL or a repository.
