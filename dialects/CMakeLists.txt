file(GLOB OP_DEFINITIONS CONFIGURE_DEPENDS rf/*.td)
list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND "-I" OUTPUT_VARIABLE TABLEGEN_INCLUDES)

macro(generate output source dependencies)
  add_custom_command(
    OUTPUT ${output}
    COMMAND "${MLIR_TBLGEN}" ${ARGN} ${TABLEGEN_INCLUDES} "-I${CMAKE_CURRENT_SOURCE_DIR}"
            "${CMAKE_CURRENT_SOURCE_DIR}/${source}" --write-if-changed -o ${output}
    DEPENDS ${dependencies}
    VERBATIM)
  list(APPEND GENERATED ${output})
endmacro()

generate(RFDialect.h.inc rf/Ops.td "${OP_DEFINITIONS}" -gen-dialect-decls -dialect=rf)
generate(RFDialect.cpp.inc rf/Ops.td "${OP_DEFINITIONS}" -gen-dialect-defs -dialect=rf)
generate(RFTypes.h.inc rf/Ops.td "${OP_DEFINITIONS}" -gen-typedef-decls -typedefs-dialect=rf)
generate(RFTypes.cpp.inc rf/Ops.td "${OP_DEFINITIONS}" -gen-typedef-defs -typedefs-dialect=rf)
generate(RFEnums.h.inc rf/Ops.td "${OP_DEFINITIONS}" -gen-enum-decls)
generate(RFEnums.cpp.inc rf/Ops.td "${OP_DEFINITIONS}" -gen-enum-defs)
generate(RFOps.h.inc rf/Ops.td "${OP_DEFINITIONS}" -gen-op-decls)
generate(RFOps.cpp.inc rf/Ops.td "${OP_DEFINITIONS}" -gen-op-defs)
generate(Passes.h.inc Passes.td Passes.td -gen-pass-decls -name Refluent)

add_custom_target(refluent_generated DEPENDS ${GENERATED})
