/* Classifies a picture with an exported model, and uses the C interface to multiply and filter. */
#include "board.h"
#include "convlane.h"
#include "model.h"

static model_arena arena;

static int classify(void) {
    if (model_self_test(&arena) != MODEL_OK) return 1;
    print("self-test passed on "), print(model_backend());

    model_set_bytes(&arena, picture);
    if (model_predict(&arena) != MODEL_OK) return 1;
    print("\nscores");
    for (size_t at = 0; at < MODEL_OUTPUT_LEN; at++) print_number(model_output(&arena)[at]);
    print("\nclass: "), print(model_label(model_class(&arena)));
    return 0;
}

static int multiply(void) {
    static const float a[] = {1, 2, 3, 4, 5, 6}, b[] = {7, 8, 9, 10, 11, 12};
    float c[4];
    int status = convlane_sgemm(CONVLANE_ROW_MAJOR, CONVLANE_NO_TRANS, CONVLANE_NO_TRANS,
                                2, 2, 3, 1, a, 3, b, 2, 0, c, 2);
    print("\nproduct");
    for (int at = 0; status == CONVLANE_OK && at < 4; at++) print_number(c[at]);
    return status;
}

static int smooth(void) {
    static const float taps[] = {0.25f, 0.5f, 0.25f}, samples[] = {0, 0, 8, 8, 8, 8, 0, 0};
    static char filter[512];
    float smoothed[8];
    int status = convlane_fir_init(taps, 3, 8, filter, sizeof filter);
    if (status == CONVLANE_OK) status = convlane_fir_run(filter, samples, smoothed, 8);
    print("\nsmoothed");
    for (int at = 0; status == CONVLANE_OK && at < 8; at++) print_number(smoothed[at]);
    print("\n");
    return status;
}

int main(void) { return classify() || multiply() || smooth(); }
