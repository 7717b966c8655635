# The target platform of --config=aarch64. toolchain.bzl supplies the cross toolchain.
platform(
    name = "linux",
    constraint_values = [
        "@platforms//cpu:aarch64",
        "@platforms//os:linux",
    ],
)
