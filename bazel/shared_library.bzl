"""Splits weft's libraries into what goes inside a shared library and what its users need."""

load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

def _shared_library_parts_impl(ctx):
    info = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps])
    objects, inputs = [], []
    for input in info.linking_context.linker_inputs.to_list():
        # A component from another repository is always linked, and must have one copy too.
        is_always_linked = any([library.alwayslink for library in input.libraries])
        if input.owner.repo_name != ctx.label.repo_name and not is_always_linked:
            inputs.append(input)
            continue
        objects += [object for library in input.libraries for object in library.pic_objects]
        inputs.append(cc_common.create_linker_input(
            owner = input.owner,
            user_link_flags = input.user_link_flags,
            additional_inputs = depset(input.additional_inputs),
        ))
    linking_context = cc_common.create_linking_context(linker_inputs = depset(inputs, order = "topological"))
    return [
        DefaultInfo(files = depset(objects)),
        CcInfo(compilation_context = info.compilation_context, linking_context = linking_context),
    ]

shared_library_parts = rule(
    implementation = _shared_library_parts_impl,
    doc = """In `srcs`, it is every object of weft's that `deps` links. In `deps`, it is the rest:
the headers, the linker flags and the external libraries.""",
    attrs = {"deps": attr.label_list(providers = [CcInfo])},
)
