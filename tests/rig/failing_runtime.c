// Wraps the real ONNX Runtime, whose path is in REAL_RUNTIME, and makes inference fail while one
// of these files exists in the working directory:
//   hang          Every inference blocks, and carries on once the file is removed.
//   hang-forever  The next inference removes the file and never returns. Later ones work.
//   device-lost   A detector that ran before the file appeared fails, as on a GPU that has died.
//   encoder-fails The verifier's encoder fails, and the detector works.
//   nan, zeros    The output is filled with NaN or with zeros.
#include <dlfcn.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Indexes into the OrtApi function table. ONNX Runtime never changes them.
enum { CREATE_STATUS = 0, RUN = 9, DATA = 51, ELEMENT_COUNT = 64, SHAPE = 65, ENTRIES = 512 };

typedef void *Call();
static struct { Call **(*api)(uint32_t); const char *(*version)(void); } *real, wrapper;
static Call **real_api, *api[ENTRIES];
static _Thread_local void *last_working_session;

static int exists(const char *name) { return access(name, F_OK) == 0; }

static void *run(void *session, void *options, char **input_names, void *inputs, size_t input_count,
                 void *output_names, size_t output_count, void **outputs) {
    int is_encoder = strcmp(input_names[0], "crop") == 0;
    int is_verifier = is_encoder || strcmp(input_names[0], "features") == 0;
    if (is_encoder && exists("encoder-fails"))
        return real_api[CREATE_STATUS](1, "the encoder has failed");
    while (exists("hang")) sleep(1);
    if (unlink("hang-forever") == 0)
        for (;;) pause();
    if (!is_verifier && !exists("device-lost")) last_working_session = session;
    else if (!is_verifier && session == last_working_session)
        return real_api[CREATE_STATUS](1, "the device is lost");
    void *status = real_api[RUN](session, options, input_names, inputs, input_count, output_names,
                                 output_count, outputs);
    if (status || !(exists("nan") || exists("zeros"))) return status;
    float *values, value = exists("nan") ? NAN : 0;
    void *shape;
    size_t count;
    real_api[DATA](outputs[0], &values);
    real_api[SHAPE](outputs[0], &shape);
    real_api[ELEMENT_COUNT](shape, &count);
    while (count--) values[count] = value;
    return NULL;
}

static Call **get_api(uint32_t version) {
    real_api = real->api(version);
    memcpy(api, real_api, 300 * sizeof *api);
    api[RUN] = (Call *)run;
    return api;
}

void *OrtGetApiBase(void) {
    real = ((Call *)dlsym(dlopen(getenv("REAL_RUNTIME"), RTLD_NOW), "OrtGetApiBase"))();
    wrapper.api = get_api;
    wrapper.version = real->version;
    return &wrapper;
}
