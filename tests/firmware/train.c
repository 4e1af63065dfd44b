/* Trains an exported model through its header, until it tells two pictures apart. */
#include <assert.h>
#include <stdio.h>

#include "lines.h"

static lines_trainer trainer;
static float samples[2][LINES_INPUT_LEN];

static void append(void *file, const uint8_t *bytes, size_t len) { assert(fwrite(bytes, 1, len, file) == len); }

int main(void) {
    const lines_target_t classes[] = {3, 1}, unknown[] = {4, 1};
    float loss, scores[LINES_OUTPUT_LEN];
    for (int at = 0; at < 12; at++) samples[0][5 * 12 + at] = samples[1][at * 12 + 5] = 1;

    assert(lines_train(NULL, *samples, classes, 2, 0.1f, 0.5f, 0, &loss) == LINES_NULL);
    assert(lines_train(&trainer, *samples, unknown, 2, 0.1f, 0.5f, 0, &loss) == LINES_REFUSED);
    assert(lines_train(&trainer, *samples, classes, 0, 0.1f, 0.5f, 0, &loss) == LINES_REFUSED);
    for (int step = 0; step < 100; step++) {
        assert(lines_train(&trainer, *samples, classes, 2, 0.1f, 0.5f, 0, &loss) == LINES_OK);
    }
    assert(loss < 0.05f);
    assert(lines_trainer_predict(&trainer, samples[0], scores) == LINES_OK && scores[3] > scores[1] + 2);

    FILE *file = fopen("lines.safetensors", "wb");
    assert(lines_save(&trainer, append, file) == LINES_OK);
    return fclose(file);
}
