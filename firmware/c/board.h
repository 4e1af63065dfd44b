/* What the board gives the program. */
#include <stdint.h>

/* Stands in for a camera: the 28 by 28 pixels that a file ends in. */
extern const uint8_t picture[28 * 28];

void print(const char *text);
/* Prints a space and then the number. */
void print_number(int number);
