/* Recorded command lines, as text_join_command() writes them. The caller frees each result. */
#ifndef OPKIT_BASE_COMMAND_TEXT_H
#define OPKIT_BASE_COMMAND_TEXT_H

/* With "***" in place of what looks like a secret. The rest stays as it is, byte for byte. */
char *command_mask_secrets(const char *line);

/* Only the program, and its script or main class. */
char *command_shorten(const char *line);

#endif
