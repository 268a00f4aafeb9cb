// Stands before the real ONNX Runtime, named by REAL_RUNTIME, and fails on cue. While the file
// `hang` exists, inference never returns. While `dead` does, sessions that have run before fail, as
// on a GPU that has fallen off the bus. With `nan` or `zeros`, every output holds those.
#include <dlfcn.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Places in OrtApi, which never change.
enum { CREATE_STATUS = 0, RUN = 9, DATA = 51, ELEMENT_COUNT = 64, SHAPE = 65, ENTRIES = 512 };

typedef void *Call();
static struct { Call **(*api)(uint32_t); const char *(*version)(void); } *real, ours;
static Call **real_api, *api[ENTRIES];
static _Thread_local void *doomed;

static int cued(const char *name) { return access(name, F_OK) == 0; }

static void *run(void *session, void *options, void *input_names, void *inputs, size_t input_count,
                 void *output_names, size_t output_count, void **outputs) {
    while (cued("hang")) sleep(1);
    if (!cued("dead")) doomed = session;
    else if (session == doomed) return real_api[CREATE_STATUS](1, "the device is lost");
    void *status = real_api[RUN](session, options, input_names, inputs, input_count, output_names,
                                 output_count, outputs);
    if (status || !(cued("nan") || cued("zeros"))) return status;
    float *values, value = cued("nan") ? NAN : 0;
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
    ours.api = get_api;
    ours.version = real->version;
    return &ours;
}
