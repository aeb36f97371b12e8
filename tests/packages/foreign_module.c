/* A name service module that crashes whoever loads it, as one built for another glibc does. */
__attribute__((constructor)) static void crash(void) { __builtin_trap(); }
