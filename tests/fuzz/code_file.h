/* Reads a list of generated code as the recorder does: while it grows, and then piece by piece. */
#ifndef OPKIT_FUZZ_CODE_FILE_H
#define OPKIT_FUZZ_CODE_FILE_H

#include "format/jit/code_file.h"

void fuzz_code_file(const struct code_format *format, const uint8_t *data, size_t size);

#endif
