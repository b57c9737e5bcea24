/* Java's raw method names, such as "Ljava/lang/String;charAt(I)C", as people read them. */
#ifndef OPKIT_JIT_JAVA_NAME_H
#define OPKIT_JIT_JAVA_NAME_H

enum java_style {
	JAVA_DECLARATION, /* char java.lang.String.charAt(int) */
	JAVA_PLAIN,       /* java.lang.String.charAt */
};

/* NULL if it is no such name. The caller frees it. */
char *java_name(const char *raw, enum java_style style);

#endif
