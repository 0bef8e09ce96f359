# Ends the installed library with its own checksum, which `kubexpu-runtime preload` checks before a
# slice starts. It runs at install time because stripping would drop the stamp.
set(library "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/libkubexpu.so")
file(SHA256 "${library}" digest)
file(APPEND "${library}" "\nkubexpu-sha256 ${digest}")
