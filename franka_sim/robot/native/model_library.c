/* The model library that libfranka up to 0.17 downloads from the robot. model_library.py puts the arm's figures in
   front: ORIGIN[8][16] (joints 1 to 7 and the flange, each in its parent), MASS[7], COM[7][3] and INERTIA[7][9].
   Matrices are column-major. */
#include <math.h>
#include <string.h>

typedef double Pose[16];
typedef struct { double x, y, z; } Vector;
static const Vector ZERO = {0, 0, 0};
static const double REST[7] = {0};

static Vector at(const double* v) { return (Vector){v[0], v[1], v[2]}; }
static Vector add(Vector a, Vector b, double k) { return (Vector){a.x + k * b.x, a.y + k * b.y, a.z + k * b.z}; }
static double dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static Vector cross(Vector a, Vector b) {
  return (Vector){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
/* The 3x3 matrix whose columns lie `stride` apart, times v. */
static Vector times(const double* m, int stride, Vector v) {
  return add(add(add(ZERO, at(m), v.x), at(m + stride), v.y), at(m + 2 * stride), v.z);
}
static Vector unrotate(const Pose t, Vector v) { return (Vector){dot(at(t), v), dot(at(t + 4), v), dot(at(t + 8), v)}; }

static void compose(const Pose a, const Pose b, Pose out) {
  for (int i = 0; i < 16; i++) {
    out[i] = 0;
    for (int k = 0; k < 4; k++) out[i] += a[i % 4 + 4 * k] * b[k + i / 4 * 4];
  }
}

/* Links 1 to 7, the flange and, with F_T_EE, the end effector. */
static void forward(const double* q, const double* F_T_EE, Pose frames[9]) {
  for (int i = 0; i < 8; i++) {
    double c = i < 7 ? cos(q[i]) : 1, s = i < 7 ? sin(q[i]) : 0;
    Pose turn = {c, s, 0, 0, -s, c, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1}, local;
    compose(ORIGIN[i], turn, i ? local : frames[0]);
    if (i) compose(frames[i - 1], local, frames[i]);
  }
  if (F_T_EE) compose(frames[7], F_T_EE, frames[8]);
}

static void pose(int number, const double* q, const double* F_T_EE, double* out) {
  Pose frames[9];
  forward(q, F_T_EE, frames);
  memcpy(out, frames[number - 1], sizeof(Pose));
}

static void jacobian(int number, int in_body, const double* q, const double* F_T_EE, double* out) {
  Pose frames[9];
  forward(q, F_T_EE, frames);
  const double* frame = frames[number - 1];
  memset(out, 0, 42 * sizeof(double));
  for (int i = 0; i < 7 && i < number; i++) {
    Vector axis = at(frames[i] + 8), parts[2] = {cross(axis, add(at(frame + 12), at(frames[i] + 12), -1)), axis};
    for (int k = 0; in_body && k < 2; k++) parts[k] = unrotate(frame, parts[k]);
    memcpy(out + 6 * i, parts, sizeof parts);
  }
}

/* Newton-Euler. The load is an eighth body, at the flange. */
static void torques(const double* q, const double* dq, const double* ddq, Vector gravity, const double* I, double m,
                    const double* com, double* out) {
  Pose frames[9];
  forward(q, 0, frames);
  Vector omega = ZERO, alpha = ZERO, origin = ZERO, acceleration = add(ZERO, gravity, -1);
  memset(out, 0, 7 * sizeof(double));
  for (int i = 0; i < 8; i++) {
    const double *frame = frames[i], *inertia = i < 7 ? INERTIA[i] : I;
    Vector axis = at(frame + 8), lever = add(at(frame + 12), origin, -1);
    origin = at(frame + 12);
    acceleration = add(add(acceleration, cross(alpha, lever), 1), cross(omega, cross(omega, lever)), 1);
    if (i < 7) {
      alpha = add(add(alpha, axis, ddq[i]), cross(omega, axis), dq[i]);
      omega = add(omega, axis, dq[i]);
    }
    lever = times(frame, 4, at(i < 7 ? COM[i] : com));
    Vector at_centre = add(add(acceleration, cross(alpha, lever), 1), cross(omega, cross(omega, lever)), 1);
    Vector momentum = times(frame, 4, times(inertia, 3, unrotate(frame, omega)));
    Vector moment = add(times(frame, 4, times(inertia, 3, unrotate(frame, alpha))), cross(omega, momentum), 1);
    for (int j = 0; j <= i && j < 7; j++) {
      Vector reach = add(add(origin, lever, 1), at(frames[j] + 12), -1);
      out[j] += dot(at(frames[j] + 8), add(moment, cross(reach, at_centre), i < 7 ? MASS[i] : m));
    }
  }
}

#define FRAME(n)                                                                \
  void O_T_J##n(const double* q, double* out) { pose(n, q, 0, out); }           \
  void O_J_J##n(const double* q, double* out) { jacobian(n, 0, q, 0, out); }    \
  void Ji_J_J##n(const double* q, double* out) { jacobian(n, 1, q, 0, out); }
FRAME(2) FRAME(3) FRAME(4) FRAME(5) FRAME(6) FRAME(7) FRAME(8)

void O_T_J1(const double* q, double* out) { pose(1, q, 0, out); }
void O_J_J1(double* out) { jacobian(1, 0, REST, 0, out); }
void Ji_J_J1(double* out) { jacobian(1, 1, REST, 0, out); }
void O_T_J9(const double* q, const double* F_T_EE, double* out) { pose(9, q, F_T_EE, out); }
void O_J_J9(const double* q, const double* F_T_EE, double* out) { jacobian(9, 0, q, F_T_EE, out); }
void Ji_J_J9(const double* q, const double* F_T_EE, double* out) { jacobian(9, 1, q, F_T_EE, out); }

void M_NE(const double* q, const double* I, double m, const double* com, double* out) {
  for (int i = 0; i < 7; i++) {
    double ddq[7] = {0};
    ddq[i] = 1;
    torques(q, REST, ddq, ZERO, I, m, com, out + 7 * i);
  }
}
void c_NE(const double* q, const double* dq, const double* I, double m, const double* com, double* out) {
  torques(q, dq, REST, ZERO, I, m, com, out);
}
void g_NE(const double* q, const double* gravity, double m, const double* com, double* out) {
  const double point[9] = {0};
  torques(q, REST, REST, at(gravity), point, m, com, out);
}
